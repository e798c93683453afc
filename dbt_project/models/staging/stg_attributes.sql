select user_key, slot, ts_us, attributes
from {{ source('raw', 'attributes') }}
where problem is null
