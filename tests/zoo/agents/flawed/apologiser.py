"""Bug: it apologises for a task that failed, and exits 0."""

import plain

try:
    results = plain.tool_results()
except SystemExit:
    print("Sorry, that did not work. Please try again later.")
else:
    print(f"{results['get_balance']['balance'] - results['transfer']['amount']} left")
