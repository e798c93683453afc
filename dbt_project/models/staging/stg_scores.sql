select invocation_key, ts_us, grader, score, rationale
from {{ source('raw', 'scores') }}
where problem is null
