{{ config(pre_hook="{{ drop_stale_analyses('stale.first_cutoff is not null') }}") }}

select
    sums.analysis_id,
    sums.user_key,
    sums.arm_index,
    {% for name in ['sessions'] + session_sums() %}
    sums.{{ name }},
    {% endfor %}
    {{ array_of(event_columns()) }} as event_sums
from {{ ref('int_user_days') }} as sums
inner join {{ ref('int_stale_analyses') }} as analyses
    on sums.analysis_id = analyses.analysis_id and sums.to_cutoff = analyses.last_cutoff
