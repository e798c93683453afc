{{ named_exposures("(slots.enrols or slots.role = 'history')") }}
