select * from {{ source('raw', 'trials') }}
