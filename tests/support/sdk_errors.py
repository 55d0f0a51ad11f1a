"""What each SDK raises for each kind of failure. `NoneType` stands for raising nothing."""

import asyncio
from json import JSONDecodeError
from types import NoneType
from typing import NamedTuple

import aiohttp
import anthropic
import httpx
import httpx2
import ollama
import openai
import pydantic
import urllib3.exceptions
from botocore import exceptions as boto
from botocore.eventstream import ChecksumMismatch
from google.genai import _interactions_errors as interactions
from google.genai import errors as gemini
from mistralai.client import errors as mistral


class Raises(NamedTuple):
    status: type
    drop: type
    timeout: type
    error_event: type
    error_body: tuple = (NoneType, NoneType)
    """Under status 200, for a plain call and for a stream. So is `page`."""
    page: tuple = (NoneType, NoneType)
    half_json: type = JSONDecodeError


def raised_by(route):
    library = httpx if route.door == "httpx" or route.dialect == "ollama" else httpx2
    raw = (library.RemoteProtocolError | library.ReadError, library.ReadTimeout)
    if route.door == "aiohttp":
        raw = (aiohttp.ServerDisconnectedError | aiohttp.ClientPayloadError, asyncio.TimeoutError)
    unframed = (NoneType, ChecksumMismatch)
    invalid = mistral.ResponseValidationError
    return {
        "chat": Raises(*_wrapped(openai), openai.APIError),
        "responses": Raises(*_wrapped(openai), openai.APIError),
        "anthropic": Raises(*_wrapped(anthropic), anthropic.APIStatusError),
        "invoke": Raises(*_wrapped(anthropic), anthropic.APIStatusError, unframed, unframed),
        "gemini": Raises(
            gemini.ClientError | gemini.ServerError,
            *raw,
            gemini.ServerError,
            error_body=(NoneType, gemini.ServerError),
            page=(ValueError, ValueError),
        ),
        "converse": Raises(
            boto.ClientError,
            boto.ConnectionClosedError | urllib3.exceptions.ProtocolError,
            boto.ReadTimeoutError | urllib3.exceptions.ReadTimeoutError,
            boto.EventStreamError,
            error_body=unframed,
            page=unframed,
            half_json=NoneType,
        ),
        "ollama": Raises(
            ollama.ResponseError,
            *raw,
            ollama.ResponseError,
            error_body=(pydantic.ValidationError, ollama.ResponseError),
            page=(JSONDecodeError, JSONDecodeError),
        ),
        "interactions": Raises(
            *_wrapped(interactions),
            NoneType,
            page=(interactions.APIError, interactions.APIError),
            half_json=interactions.APIResponseValidationError,
        ),
        "mistral": Raises(
            mistral.SDKError,
            *raw,
            invalid,
            error_body=(invalid, mistral.SDKError),
            page=(mistral.SDKError, mistral.SDKError),
            half_json=invalid,
        ),
    }[route.dialect]


def _wrapped(sdk):
    return sdk.APIStatusError, sdk.APIConnectionError, sdk.APITimeoutError
