select log, file_id, slot, problem, row_count from {{ source('raw', 'file_slots') }}
