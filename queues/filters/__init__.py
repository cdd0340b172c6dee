"""The filters of the lists, declared once for the pages and the API."""
