select
    scope_id,
    day,
    count(case when is_counted then latency_us end) as answered_turns,
    count(case when is_counted and latency_us is null then 1 end) as unanswered_turns,
    min(case when is_counted then latency_us end) as fastest_us,
    min(ts_us + case when first_model_call_after_us < 0 then 0 else first_model_call_after_us end)
        as first_model_call_us,
    min(ts_us + case when first_tool_call_after_us < 0 then 0 else first_tool_call_after_us end)
        as first_tool_call_us
from {{ ref('fct_turns') }}
where day >= 0 and {{ is_stale('scope_id', 'day') }}
group by all
