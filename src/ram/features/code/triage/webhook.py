"""GitHub's webhook. A signed delivery only starts the next poll early; its body is never parsed."""

import asyncio
import hashlib
import hmac

from fastapi import APIRouter, HTTPException, Request

MAX_BYTES = 25 * 2**20  # GitHub sends no more
REFUSALS: dict[int | str, dict[str, str]] = {
    401: {"description": "The signature is missing or wrong"},
    413: {"description": "The body is larger than 25 MiB"},
}


def router(secret: str, delivered: asyncio.Event) -> APIRouter:
    routes = APIRouter()

    @routes.post("/api/github/webhook", status_code=202, tags=["GitHub"], responses=REFUSALS)
    async def github_webhook(request: Request) -> dict[str, bool]:
        """Takes GitHub's deliveries, signed with GITHUB_WEBHOOK_SECRET."""
        digest, size = hmac.new(secret.encode(), digestmod=hashlib.sha256), 0
        async for chunk in request.stream():
            if (size := size + len(chunk)) > MAX_BYTES:
                raise HTTPException(413, "A delivery can have at most 25 MiB.")
            digest.update(chunk)
        signature = request.headers.get("X-Hub-Signature-256", "")
        if not hmac.compare_digest(signature.encode(), f"sha256={digest.hexdigest()}".encode()):
            raise HTTPException(401, "The signature is wrong. The secret must be GITHUB_WEBHOOK_SECRET.")
        delivered.set()
        return {"ok": True}

    return routes
