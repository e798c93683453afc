{% set assignments = ref('base_assignments') %}
{% set of_turn = [
    'user_key', 'user_spelling', 'session_key', 'session_id', 'invocation_key', 'invocation_id', 'slot', 'ts_us',
    'replied_us', 'attributes', 'unit_ids', 'traits', 'further',
] %}

with
turns as {{ not_materialized() }} (
    select
        *,
        -- A reply from before its turn would make that turn look instant.
        case when replied_at >= ts_us then replied_at end as replied_us,
        -- Invocation keys are never negative, so a time that stands in for one matches no call.
        coalesce(invocation_key, -ts_us) as turn_key
    from {{ source('raw', 'exposures') }}
    where problem is null
)

select
    {% for name in of_turn %}
    {{ name }},
    {% endfor %}
    turn_key,
    experiment,
    arm as served_arm,
    coalesce(assigned_arm, arm) as arm,
    true as is_delivered
from turns
{% if var('has_assignments') %}
union all
select
    {% for name in of_turn %}
    turns.{{ name }},
    {% endfor %}
    turns.turn_key,
    assignments.experiment,
    assignments.arm as served_arm,
    assignments.arm,
    false as is_delivered
from turns
inner join {{ assignments }} as assignments on {{ is_assigned('turns') }}
where turns.experiment is distinct from assignments.experiment
{% endif %}
