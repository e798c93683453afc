{% do ref('fct_selections') %}

with
days as (
    select * from ({{ stale_analysis_days() }}) as stale
    where day >= 0
),

given as (
    {% for source in sources_of('value_terms') %}
    {% for position in positions_of('value_terms') if terms_at('value_terms', source, position) %}
    select
        analysis_id,
        day,
        {{ position }} as measure_index,
        unit_key,
        {{ row_value('value_terms', source, position) }} as value
    from ({{ measured_rows(source, 'days') }}) as measured
    union all
    {% endfor %}
    {% endfor %}
    select analysis_id, day, 0 as measure_index, unit_key, 0::double as value
    from {{ ref('dim_members') }}
    semi join days using (analysis_id)
    where false
),

members as (
    {{ stale_members() }}
)

select
    given.*,
    members.arm_index,
    (sign(given.value) * floor(100 * ln(1 + 1e9 * abs(given.value))))::int as bin
from given
inner join members on given.analysis_id = members.analysis_id and given.unit_key = members.unit_key
where given.value is not null
