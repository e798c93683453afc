{{ every_copy('outcomes', 'user_key', ref('base_repeated_outcomes')) }}
