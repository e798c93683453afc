{{ config(materialized='view') }}

select
    spans.analysis_id,
    spans.user_key,
    spans.arm_index,
    greatest(spans.from_cutoff, analyses.first_cutoff) as from_cutoff,
    least(spans.to_cutoff, analyses.last_cutoff) as to_cutoff,
    {{ unpacked_sums('spans') }}
from {{ ref('user_spans') }} as spans
inner join {{ ref('int_stale_analyses') }} as analyses
    on
        spans.analysis_id = analyses.analysis_id
        and spans.from_cutoff <= analyses.last_cutoff
        and spans.to_cutoff >= analyses.first_cutoff
