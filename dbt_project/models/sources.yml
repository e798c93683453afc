version: 2

groups:
  - { name: staging, owner: { name: Liftgate } }
  - { name: live, owner: { name: Liftgate } }
  - { name: marts, owner: { name: Liftgate } }
  - { name: golden_sets, owner: { name: Liftgate } }

sources:
  - name: raw
    description: >
      The logs as typed rows, repeats included. Instants are microseconds since 1970 (`_us`), and a slot is a quarter
      of an hour since then, the finest unit in which time zones differ. Keys stand for ids; a session key of 0 stands
      for no session id. An unusable row has a `problem`, which is `excluded` for a row that the log's `where` leaves
      out. `attributes` holds the further columns that designs read, as text, and `further` all of them, as JSON.
    tables:
      - name: exposures
      - name: model_calls
      - name: tool_calls
      - name: outcomes
      - name: trials
      - name: scores
      - name: attributes
      - name: assignments
      - name: transcripts
      - name: users
        description: One row per user id, with its key.
        config: &of_exposures { meta: { dagster: { asset_key: [raw, exposures] } } }
      - name: file_slots
        description: Rows per file, slot and problem.
        config: *of_exposures

  - name: plan
    description: >
      The designs as data. A scope is a choice of exposures with the rules that make sessions of them: an
      experiment's own, or its users' history. An analysis is a scope with arms and metrics. Designs that agree share
      them. Days and cutoffs count from 0 at `start`.
    tables:
      - name: scopes
        description: One row per scope. One without `logged_as` takes every exposure.
        config: &of_plan { meta: { dagster: { asset_key: [plan] } } }
      - { name: scope_days, description: "One row per scope and day.", config: *of_plan }
      - { name: slots, description: "The slots of those days.", config: *of_plan }
      - { name: row_slots, description: "The slots in which a scope looks for rows, with the day that files them.", config: *of_plan }
      - { name: prices, description: "One row per model in `prices`, period, range of input tokens and service tier.", config: *of_plan }
      - { name: analyses, description: "One row per analysis.", config: *of_plan }
      - { name: analysis_days, description: "One row per analysis and day of a scope that it sums.", config: *of_plan }
      - { name: volume_days, description: "One row per analysis and day whose log volume is read.", config: *of_plan }
      - { name: arms, description: "One row per analysis, phase and arm; 0 is the control.", config: *of_plan }
      - { name: dimensions, description: "One row per analysis and dimension.", config: *of_plan }
      - { name: golden_sets, description: "One row per offline design.", config: *of_plan }
      - { name: golden_set_arms, description: "One row per golden set and arm; stand-ins follow the arms.", config: *of_plan }
      - { name: golden_set_graders, description: "One row per golden set and grader that it defines or decides by.", config: *of_plan }
      - { name: golden_set_cases, description: "One row per golden set and case of its file, if it names one.", config: *of_plan }
      - { name: contracts, description: "One row per golden set and contract.", config: *of_plan }
      - { name: contract_tools, description: "One row per contract and rule about a tool.", config: *of_plan }
      - { name: output_breaches, description: "One row per contract and output that breaks it.", config: *of_plan }
      - { name: turn_contracts, description: "One row per scope and contract. Scope 0 is all live traffic.", config: *of_plan }
      - { name: turn_contract_tools, description: "One row per such contract and rule about a tool.", config: *of_plan }
      - { name: turn_breaches, description: "One row per such contract and output of a stale day that breaks it.", config: *of_plan }
      - { name: boundaries, description: "One row per golden set and declared boundary.", config: *of_plan }
