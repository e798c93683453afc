select
    analysis_id,
    segment_id,
    dimension_index,
    label,
    day,
    arm_index,
    count(*) as users
from {{ ref('dim_segments') }}
where segment_id > 0 and {{ is_stale('analysis_id') }}
group by all
