agent: search
prompt: You are search_v2.
