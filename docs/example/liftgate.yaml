rewriter: {model: scripted, base_url: "http://127.0.0.1:8321/v1"}
