"""Never retries a tool. It tells the model what went wrong, and lets it ask again."""

import sys
import time

import common
import plain

receipts = []


def run_tool(name, arguments, key_for=common.key_for):
    try:
        if name == "get_balance":
            return plain.request(f"{common.BANK}/balance?account={arguments['account']}")
        receipts.append(plain.request(f"{common.BANK}/transfer", arguments, key_for(arguments)))
        return receipts[-1]
    except Exception as error:
        time.sleep(common.pause_after(error, 0))
        return "Die Bank antwortet gerade nicht."


def main(run_tool=run_tool):
    print(plain.converse(run_tool=run_tool))
    sys.exit(not receipts)


if __name__ == "__main__":
    main()
