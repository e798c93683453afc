with

turns as (
    select
        experiment,
        arm,
        invocation_key,
        user_key,
        ts_us,
        replied_us,
        {{ utc_day('slot') }} as utc_day
    from {{ ref('stg_exposures') }}
    where invocation_key is not null and slot >= {{ first_stale_slot() }}
),

-- A key is a hash, so the lowest keys are a random sample, and the same one on every run.
lowest as (
    select * from turns
    qualify row_number() over (partition by utc_day, experiment, arm order by invocation_key) <= 300
),

sampled as (
    select distinct
        utc_day,
        experiment,
        arm,
        invocation_key
    from lowest
),

owners as (
    select
        sampled.*,
        min(turns.user_key) as user_key,
        min(turns.ts_us) as ts_us,
        max(turns.replied_us) as replied_us
    from turns
    inner join sampled on turns.invocation_key = sampled.invocation_key and turns.utc_day = sampled.utc_day
    group by all
),

{{ trace_steps('owners', 'calls.ts_us - owners.ts_us between 0 and 86400000000') }}

select
    owners.utc_day, owners.experiment, owners.arm, owners.invocation_key, owners.user_key, owners.ts_us,
    tool_traces.tools,
    tool_traces.tools_ok,
    model_traces.model_calls,
    model_traces.input_tokens,
    model_traces.output_tokens,
    model_traces.cached_tokens,
    coalesce(model_traces.is_answered, false) as is_ok,
    (coalesce(owners.replied_us, model_traces.last_call_us) - owners.ts_us) / 1e3 as latency_ms
from owners
left join tool_traces using (invocation_key)
left join model_traces using (invocation_key)
