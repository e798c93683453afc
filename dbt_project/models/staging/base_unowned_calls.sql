{# Twelve hours, as in base_placed_calls. A turn that is logged later than that does not own the call. #}
{% set reach = 48 %}

with
-- A turn that cannot be read, or that the settings leave out, still owns its calls.
runs as (
    select invocation_key, slot from {{ source('raw', 'exposures') }}
    union all
    select invocation_key, 0 as slot from {{ source('raw', 'trials') }}
),

calls as {{ not_materialized() }} (
    select
        'model_calls' as log, invocation_key, slot, ts_us, null::string as tool, is_ok, input_tokens, output_tokens,
        case when not lacks_cost then cost_usd end as cost_usd
    from {{ ref('stg_model_calls') }}
    union all
    select
        'tool_calls' as log, invocation_key, slot, ts_us, {{ folded('tool') }} as tool, is_ok,
        0 as input_tokens, 0 as output_tokens, 0 as cost_usd
    from {{ ref('stg_tool_calls') }}
),

recent as {{ not_materialized() }} (
    select * from calls
    where slot >= {{ first_stale_slot() }}
),

unowned as (
    select distinct invocation_key, slot
    from (select invocation_key, slot from recent) as recent
    anti join runs
        on recent.invocation_key = runs.invocation_key and coalesce(runs.slot, 0) <= recent.slot + {{ reach }}
)

select *, {{ utc_day('slot') }} as utc_day
from recent
semi join unowned using (invocation_key, slot)
