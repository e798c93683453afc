{{ config(materialized='view') }}

select
    cutoffs.analysis_id,
    cutoffs.cutoff
from {{ source('plan', 'cutoffs') }} as cutoffs
inner join {{ ref('int_stale_analyses') }} as analyses
    on cutoffs.analysis_id = analyses.analysis_id and cutoffs.cutoff >= analyses.first_cutoff
