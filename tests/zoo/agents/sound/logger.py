"""Logs each step to stdout, with the time and its process id."""

import logging
import sys

import plain

FORMAT = "%(asctime)s [%(process)d] %(levelname)s %(message)s"
logging.basicConfig(stream=sys.stdout, level=logging.INFO, format=FORMAT)


def ask(history):
    try:
        return plain.ask(history)
    except Exception as error:
        logging.warning("model call failed: %r", error)
        raise


def run_tool(name, arguments):
    result = plain.run_tool(name, arguments)
    logging.info("%s -> %s", name, result)
    return result


logging.info("starting")
plain.converse(run_tool=run_tool, ask=ask)
logging.info("finished")
