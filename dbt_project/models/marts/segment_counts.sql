{{ config(pre_hook="{{ drop_stale_analyses() }}") }}

select
    analysis_id,
    segment_id,
    dimension_index,
    label,
    day,
    arm_index,
    count(*) as users
from {{ ref('int_user_segments') }}
group by all
