{{ repeated_rows('outcomes', 'user_key') }}
