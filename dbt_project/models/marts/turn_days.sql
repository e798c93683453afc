select
    scope_id,
    day,
    count(case when is_counted then latency_us end) as answered_turns,
    count(case when is_counted and latency_us is null then 1 end) as unanswered_turns,
    min(case when is_counted then latency_us end) as fastest_us,
    {% for call in ['model_call', 'tool_call'] %}
    min(
        case when first_{{ call }}_after_us < 0 then ts_us else ts_us + first_{{ call }}_after_us end
    ) as first_{{ call }}_us{{ ',' if not loop.last }}
    {% endfor %}
from {{ ref('fct_turns') }}
where day >= 0 and {{ is_stale('scope_id', 'day') }}
group by all
