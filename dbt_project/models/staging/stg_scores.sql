{% set columns = [
    'file_id', 'slot', 'ts_us', 'grader', 'score', 'rationale', 'label_for', 'rubric_digest', 'score_id', 'attributes',
    'further',
] %}

with
scores as (
    select * from {{ usable('scores') }} as given
),

scored_sessions as (
    select user_key, session_key from scores
    where invocation_key is null
),

first_turns as (
    select user_key, session_key, invocation_key from {{ usable('exposures') }} as turns
    semi join scored_sessions using (user_key, session_key)
    where invocation_key is not null
    -- Earlier turns of the session may be outside every test.
    qualify
        row_number() over (partition by user_key, session_key order by experiment is null, ts_us, invocation_key) = 1
)

select
    {% for name in columns %}
    {{ name }},
    {% endfor %}
    invocation_key
from scores
where invocation_key is not null
union all
select
    {% for name in columns %}
    scores.{{ name }},
    {% endfor %}
    first_turns.invocation_key
from scores
left join first_turns on scores.user_key = first_turns.user_key and scores.session_key = first_turns.session_key
where scores.invocation_key is null
