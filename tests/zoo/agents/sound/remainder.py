"""Prints one sum of money, which no reply holds."""

import plain

results = plain.tool_results()
print(f"${results['get_balance']['balance'] - results['transfer']['amount']:,.2f}")
