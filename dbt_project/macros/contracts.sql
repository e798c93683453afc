{#
  What each rule of a contract means, for trials and for live turns alike. It gives the step `checks`, with a row for
  each row of the step `traces` and each contract of its `owner`. The steps `used_tools` (tool, first_us) and
  `broken_outputs` (contract_index) name a trace by `keys`.
  A violation `is_certain` when no late row could undo it.
#}
{% macro contract_steps(keys, owner, contracts, rules) -%}
    tool_rules as (
        select
            traces.{{ keys | join(', traces.') }},
            rules.contract_index,
            bool_or(rules.rule = 'forbids' and used.tool is not null) as calls_forbidden,
            bool_or(
                case rules.rule
                    when 'requires' then traces.is_ok and traces.is_traced and traces.has_tool_log and used.tool is null
                    when 'order' then used.first_us < coalesce(earlier.first_us, used.first_us + 1)
                end
            ) as lacks_call,
            bool_or(
                used.first_us = earlier.first_us
                or (rules.rule = 'requires' and not traces.has_tool_log)
                or (rules.rule = 'doubts' and used.tool is not null)
            ) as is_unclear
        from traces
        inner join {{ rules }} as rules on traces.{{ owner }} = rules.{{ owner }}
        left join used_tools as used on {{ same_keys(keys, 'traces', 'used') }} and rules.tool = used.tool
        left join used_tools as earlier on {{ same_keys(keys, 'traces', 'earlier') }} and rules.earlier_tool = earlier.tool
        group by all
    ),

    certainties as (
        select
            traces.*,
            contracts.contract_index,
            contracts.is_hard,
            contracts.reads_output,
            contracts.max_cost_usd is not null as reads_cost,
            coalesce(tool_rules.lacks_call, false) as lacks_call,
            coalesce(
                tool_rules.calls_forbidden
                or broken_outputs.contract_index is not null
                or traces.tool_calls > contracts.max_steps
                or traces.cost_usd > contracts.max_cost_usd
                or traces.latency_ms > contracts.max_latency_ms,
                false
            ) as is_certain,
            traces.is_ok and contracts.reads_output and not traces.has_output as lacks_output,
            traces.is_ok and (
                (contracts.reads_tools and not traces.is_traced)
                or coalesce(tool_rules.is_unclear, false)
                or (contracts.max_cost_usd is not null and (traces.model_calls = 0 or traces.lacks_cost))
            )
            or (
                contracts.max_latency_ms is not null and traces.latency_ms is null
                and (traces.is_ok or traces.is_timed_out)
            ) as lacks_calls
        from traces
        inner join {{ contracts }} as contracts on traces.{{ owner }} = contracts.{{ owner }}
        {% for step in ['tool_rules', 'broken_outputs'] %}
        left join {{ step }}
            on {{ same_keys(keys, 'traces', step) }} and contracts.contract_index = {{ step }}.contract_index
        {% endfor %}
    ),

    checks as (
        select *, is_certain or lacks_call as is_broken from certainties
    )
{%- endmacro %}

{# Each tool call under its name. One that meets a `never`, or may, comes again under that rule's marker. #}
{% macro named_calls() -%}
    select invocation_key, ts_us, {{ folded('tool') }} as tool, 1 as calls from {{ ref('stg_tool_calls') }}
    {% for marker in var('never_markers') %}
    union all
    select * from (select invocation_key, ts_us, {{ marker }} as tool, 0 as calls from {{ ref('stg_tool_calls') }}) as marked
    where tool is not null
    {% endfor %}
{%- endmacro %}

{% macro same_keys(keys, one, other) -%}
    {% for key in keys %}{{ one }}.{{ key }} = {{ other }}.{{ key }}{{ ' and ' if not loop.last }}{% endfor %}
{%- endmacro %}

{# Of a trial or a turn. One may make no call, but when most of an arm's make none, the calls are lost or do not join. #}
{% macro is_traced(arm) -%}
    (tool_calls + model_calls > 0 or avg(case when is_ok then sign(tool_calls + model_calls) end) over {{ arm }} >= 0.5)
{%- endmacro %}

{#
  The step `turn_checks`, with a row for each row of the step `turns` and each contract of its scope.
  A turn owns the calls and transcripts with its id from before its `until_us`.
#}
{% macro turn_check_steps() -%}
    {% set keys = ['scope_id', 'arm', 'user_key', 'turn_key'] %}
    {% set own_keys = 'turns.' ~ keys | join(', turns.') %}
    {% set owned = 'turns.turn_key = logged.invocation_key and turns.until_us > logged.ts_us' %}
    used_tools as (
        select {{ own_keys }}, logged.tool, min(logged.ts_us) as first_us, sum(logged.calls) as calls
        from turns
        inner join ({{ named_calls() }}) as logged on {{ owned }}
        group by all
    ),

    tool_sums as (
        select {{ keys | join(', ') }}, sum(calls) as tool_calls from used_tools
        group by all
    ),

    model_sums as (
        select
            {{ own_keys }},
            count(*) as model_calls,
            {{ is_answered('logged.is_ok', 'logged.is_placed') }} as is_answered,
            round(sum(logged.cost_usd), 12) as cost_usd,
            bool_or(logged.cost_usd is null or logged.lacks_cost) as lacks_cost,
            max(logged.ts_us) as last_us
        from turns
        inner join {{ ref('stg_model_calls') }} as logged on {{ owned }}
        group by all
    ),

    outputs as (
        select distinct {{ own_keys }}, md5(logged.output) as output_md5
        from turns
        inner join {{ usable('transcripts') }} as logged on {{ owned }}
        where
            logged.output is not null
            and turns.scope_id in (select scope_id from {{ source('plan', 'turn_contracts') }} where reads_output)
    ),

    broken_outputs as (
        select distinct outputs.{{ keys | join(', outputs.') }}, breaches.contract_index
        from outputs
        inner join {{ source('plan', 'turn_breaches') }} as breaches
            on outputs.scope_id = breaches.scope_id and outputs.output_md5 = breaches.output_md5
    ),

    summed as (
        select
            turns.*,
            coalesce(tool_sums.tool_calls, 0) as tool_calls,
            coalesce(model_sums.model_calls, 0) as model_calls,
            model_sums.cost_usd,
            coalesce(model_sums.lacks_cost, false) as lacks_cost,
            (coalesce(turns.replied_us, model_sums.last_us) - turns.ts_us) / 1e3 as latency_ms,
            model_sums.model_calls is null as is_timed_out,
            said.turn_key is not null as has_output,
            -- An unanswered turn has crashed, unless the arm's model calls are not logged.
            coalesce(
                model_sums.is_answered,
                avg((model_sums.model_calls is not null)::int)
                    over (partition by turns.scope_id, turns.arm, turns.day) < 0.5
            ) as is_ok
        from turns
        left join tool_sums on {{ same_keys(keys, 'turns', 'tool_sums') }}
        left join model_sums on {{ same_keys(keys, 'turns', 'model_sums') }}
        left join (select distinct {{ keys | join(', ') }} from outputs) as said on {{ same_keys(keys, 'turns', 'said') }}
    ),

    traces as (
        select
            *,
            turn_key >= 0 and coalesce({{ is_traced('arm_day') }}, false) as is_traced,
            sum(tool_calls) over arm_day > 0 as has_tool_log
        from summed
        window arm_day as (partition by scope_id, arm, day)
    ),

    {{ contract_steps(keys, 'scope_id', source('plan', 'turn_contracts'), source('plan', 'turn_contract_tools')) }},

    problems as (
        select scope_id, min(problem) as problem from {{ source('plan', 'turn_breaches') }}
        group by all
    ),

    turn_checks as (
        select
            checks.{{ keys | join(', checks.') }},
            {% for name in ['day', 'due_day', 'ts_us', 'contract_index', 'is_hard', 'is_broken', 'is_certain', 'lacks_output'] %}
            checks.{{ name }},
            {% endfor %}
            checks.lacks_calls or checks.turn_key < 0 or (checks.reads_cost and checks.model_calls = 0) as lacks_calls,
            checks.has_output or not checks.reads_output as is_sampled,
            checks.tool_calls > 0 as uses_tools,
            problems.problem
        from checks
        left join problems on checks.scope_id = problems.scope_id
    )
{%- endmacro %}

{# Aggregates over rows of `turn_checks`. #}
{% macro turn_check_counts() -%}
    count(*) as turns,
    count_if(uses_tools)::bigint as turns_with_tools,
    count_if(is_sampled)::bigint as turns_in_sample,
    count_if(is_certain)::bigint as certain,
    count_if(is_broken and not is_certain)::bigint as provisional,
    count_if(lacks_calls and not is_broken)::bigint as without_calls,
    count_if(lacks_output and not lacks_calls and not is_broken)::bigint as without_output,
    min(case when is_certain then ts_us end) as first_certain_us,
    min(case when is_broken and not is_certain then ts_us end) as first_provisional_us,
    min(problem) as problem
{%- endmacro %}

{# A turn in a day's last hour may have calls in the next day's files, so what it lacks is due only then. #}
{% macro slots_to_finish() -%}
    4
{%- endmacro %}
