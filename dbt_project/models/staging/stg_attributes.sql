select user_key, ts_us, attributes
from {{ source('raw', 'attributes') }}
where problem is null
union all
-- An assignment's further columns were known when its first turn began.
select user_key, from_us - 1 as ts_us, attributes
from {{ ref('base_assignments') }}
