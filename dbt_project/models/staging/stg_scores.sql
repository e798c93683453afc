select invocation_key, ts_us, grader, score, rationale, attributes
from {{ source('raw', 'scores') }}
where problem is null
