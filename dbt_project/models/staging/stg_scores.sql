select invocation_key, slot, ts_us, grader, score, rationale, attributes
from {{ source('raw', 'scores') }}
where problem is null
