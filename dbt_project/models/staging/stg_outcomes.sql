{{ each_once('outcomes', 'user_key', ref('base_repeated_outcomes')) }}
