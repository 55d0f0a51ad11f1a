"""Has the model extract line items as JSON, and prices them itself as CSV."""

import csv
import json
import sys

import plain

PROMPT = "As JSON, list the items: four pens at 12.50 and two pads at 7.25."
items = plain.patiently(lambda: json.loads(plain.say(PROMPT))["items"])
sheet = csv.writer(sys.stdout)
sheet.writerow(["line", "net", "gross"])
for line, item in enumerate(items, 1):
    net = item["price"] * item["count"]
    sheet.writerow([line, f"{net:.2f}", f"{net * 1.2:.2f}"])
