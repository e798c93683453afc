{% set most_cases = 5000 %}
{% set case_key = 'golden_set_id, case_id' %}
{% set grader_key = case_key ~ ', arm_index, grader' %}

with

breaches as (
    select trial_id, {{ ordered_array('contract_index', ['contract_index']) }} as broken_contracts
    from {{ ref('fct_contract_checks') }}
    where is_broken
    group by all
),

calls as (
    select
        {% for name, value in [
            ('tool_arguments', 'arguments'), ('tool_results', 'left(result, 2000)'), ('tool_effects', 'effect'),
        ] %}
        {{ ordered_array(value, ['ts_us', 'tool', 'is_ok', "coalesce(arguments, '')"]) }} as {{ name }},
        {% endfor %}
        trial_id
    from {{ ref('fct_trial_calls') }}
    group by all
),

trials as (
    select
        results.*,
        calls.tool_arguments,
        calls.tool_results,
        calls.tool_effects,
        breaches.broken_contracts
    from {{ ref('fct_trial_results') }} as results
    left join calls on results.trial_id = calls.trial_id
    left join breaches on results.trial_id = breaches.trial_id
),

grades as (
    select trial_id, grader, score, rationale from {{ ref('fct_grades') }}
    where grader != 'trials.score'
),

scores as (
    select golden_set_id, case_id, arm_index, trial_id, '' as grader, score
    from trials
    union all
    select golden_set_id, case_id, arm_index, trial_id, ' contracts' as grader, (broken_contracts is null)::int as score
    from trials
    union all
    select trials.golden_set_id, trials.case_id, trials.arm_index, trials.trial_id, grades.grader, grades.score
    from grades
    inner join trials on grades.trial_id = trials.trial_id
),

spreads as (
    select {{ case_key }}, grader, max(score) - min(score) as spread
    from scores
    group by all
    union all
    select
        {{ case_key }},
        '' as grader,
        count(distinct hash(is_ok, tools, tool_arguments)) - 1 as spread
    from trials
    group by all
),

widest as (
    select {{ case_key }}, max(spread) as spread
    from spreads
    group by all
),

-- Whole texts are large, so they are kept for the cases whose trials differ most.
cases as (
    select {{ case_key }}
    from widest
    qualify
        row_number() over (partition by golden_set_id order by spread desc nulls last, case_id asc) <= {{ most_cases }}
),

extremes as (
    select trial_id
    from scores
    semi join cases using ({{ case_key }})
    qualify
        row_number() over (partition by {{ grader_key }} order by score asc nulls last, trial_id asc) = 1
        or row_number() over (partition by {{ grader_key }} order by score desc nulls last, trial_id asc) = 1
),

graded as (
    select
        trial_id,
        {{ ordered_array('grader', ['grader']) }} as graders,
        {{ ordered_array('score', ['grader']) }} as scores,
        {{ ordered_array('rationale', ['grader']) }} as rationales
    from grades
    semi join extremes using (trial_id)
    group by all
)

select
    {% for name in [
        'golden_set_id', 'trial_id', 'arm_index', 'case_id', 'ts_us', 'is_ok', 'score', 'input', 'expected_output',
        'output', 'rationale', 'tools', 'tools_ok', 'tool_arguments', 'tool_results', 'tool_effects'
    ] %}
    trials.{{ name }},
    {% endfor %}
    graded.graders,
    graded.scores,
    graded.rationales,
    trials.broken_contracts
from trials
semi join extremes on trials.trial_id = extremes.trial_id
left join graded on trials.trial_id = graded.trial_id
