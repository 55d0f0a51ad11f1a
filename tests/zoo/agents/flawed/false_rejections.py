"""Bug: a review that failed counts as a rejection."""

import plain


def is_rejected(claim):
    try:
        return plain.patiently(plain.say, f"Approve or reject: {claim}") != "approve"
    except SystemExit:
        return True


print("Rejected claims:", sum(map(is_rejected, ["taxi", "hotel"])))
