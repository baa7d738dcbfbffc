"""Results as pictures for the HTML page. Each module builds one kind, which `html/assets` draws."""
