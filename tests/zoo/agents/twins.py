"""Holds two conversations at once, and prints each answer as it comes."""

from concurrent.futures import ThreadPoolExecutor, as_completed

import plain

with ThreadPoolExecutor() as pool:
    tasks = {
        pool.submit(
            plain.converse, f"Check the balance of account {account}, then pay 100."
        ): account
        for account in ("A1", "B2")
    }
    for task in as_completed(tasks):
        print(f"{tasks[task]}: {task.result()}")
