select invocation_key, invocation_id, slot, ts_us, input, output
from {{ source('raw', 'transcripts') }}
where problem is null
