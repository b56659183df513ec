"""Errors in OpenAI's shape."""

from edu_dist.common.errors import first_line


class ApiError(Exception):
    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}


def unsupported(what: str, param: str) -> ApiError:
    return ApiError(400, f"This server does not support {what}.", param, "unsupported_parameter")


def too_long(message: str) -> ApiError:
    return ApiError(400, message, "messages", "context_length_exceeded")


def of_decoding(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    return ApiError(500, f"Decoding failed: {first_line(error)}")
