select distinct golden_set_id, arm_index, case_id, attributes
from {{ ref('fct_trials') }}
where attributes is not null
