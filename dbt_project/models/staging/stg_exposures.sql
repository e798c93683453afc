select
    user_key,
    user_spelling,
    session_key,
    session_id,
    invocation_key,
    invocation_id,
    slot,
    ts_us,
    experiment,
    arm as served_arm,
    attributes,
    unit_ids,
    traits,
    coalesce(assigned_arm, arm) as arm,
    -- Invocation keys are never negative, so a time that stands in for one matches no call.
    coalesce(invocation_key, -ts_us) as turn_key
from {{ source('raw', 'exposures') }}
where problem is null
