select
    golden_set_id,
    contract_index,
    arm_index,
    count(*) as trials,
    count_if(is_broken)::bigint as violations,
    count_if(is_unchecked and not is_broken)::bigint as unchecked,
    min(case when is_broken then case_id end) as example_case
from {{ ref('fct_contract_checks') }}
group by all
