select user_key, user_id from {{ source('raw', 'users') }}
