select distinct utc_day, experiment from {{ ref('fct_assignments') }}
where utc_day >= {{ first_stale_utc_day() }}
