"""Mount the server in your own FastAPI app, under a prefix and with a key.

Running this file asks one question and exits. To serve the app, with the page at /answers/:
JH_API_KEY=your-secret uvicorn examples.mount_in_fastapi:app
"""

import os
import secrets

from fastapi import FastAPI

from jh_graph.server import create_app

model = os.environ.get("JH_MODEL", "local")
key = os.environ.get("JH_API_KEY") or secrets.token_urlsafe()

app = FastAPI()
app.mount("/answers", create_app(model, methods=["jekyll_hyde", "panel"], api_key=key))


@app.get("/")
def home() -> str:
    return "Your own routes need no key."


if __name__ == "__main__":
    from fastapi.testclient import TestClient

    with TestClient(app, headers={"Authorization": f"Bearer {key}"}) as client:
        response = client.post(
            "/answers/jekyll-hyde/invoke", json={"input": {"question": "What is 6 times 7?"}}
        )
    result = response.raise_for_status().json()["output"]
    print(f"{result['answer']} (support: {result['support']['level']})")
