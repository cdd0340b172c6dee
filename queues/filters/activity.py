from datetime import timedelta

from django import forms

from queues import names
from queues.filters.fields import Form, MomentField


class Filters(Form):
    queue = forms.CharField(
        required=False,
        strip=False,
        widget=forms.TextInput({"list": "queue-names", "data-filter": "", "autocomplete": "off"}),
    )
    actor = forms.CharField(
        required=False,
        max_length=names.LONGEST_NAME,
        widget=forms.TextInput({"placeholder": "User or token", "autocomplete": "off"}),
    )
    since = MomentField("From", "2h, or 2030-01-31 22:00", whole_day=timedelta(0))
    until = MomentField("To", "Now", whole_day=timedelta(days=1))
    older_than = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)
