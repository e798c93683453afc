select invocation_key, slot, ts_us, grader, score, rationale, label_for, rubric_digest, attributes
from {{ source('raw', 'scores') }}
where problem is null
