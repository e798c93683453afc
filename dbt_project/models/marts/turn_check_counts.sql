select
    scope_id,
    day,
    due_day,
    arm,
    contract_index,
    {{ turn_check_counts() }}
from {{ ref('fct_turn_checks') }}
where {{ is_stale('scope_id', 'day') }}
group by all
