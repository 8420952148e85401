// Added to LangServe's playground, which can neither send a key nor show a failure.
(() => {
  const KEY = "jh-graph-key";
  const plainFetch = window.fetch;
  const banner = document.createElement("p");
  banner.setAttribute("role", "alert");
  banner.style.cssText = "position:sticky;top:0;z-index:99;padding:1em;background:#a4262c;color:#fff";

  function fail(message) {
    banner.textContent = `The run failed, and gave no answer. ${message}`;
    document.body.prepend(banner);
  }

  function withKey(url, options) {
    const key = sessionStorage.getItem(KEY);
    const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
    return plainFetch(url, { ...options, headers });
  }

  // The playground gets the stream only as we read it, since it aborts the request at its end.
  function watched(response, lost) {
    const decoder = new TextDecoder();
    let text = "";
    const { readable, writable } = new TransformStream({
      transform(bytes, stream) {
        text += decoder.decode(bytes, { stream: true });
        stream.enqueue(bytes);
      },
      flush() {
        const error = /^event: error\r\ndata: (.*)/m.exec(text);
        if (error) fail(JSON.parse(error[1]).message);
      },
    });
    response.body.pipeTo(writable).catch(lost);
    return new Response(readable, response);
  }

  window.fetch = async (url, options) => {
    if (options?.method !== "POST") return plainFetch(url, options);
    const lost = () => options.signal?.aborted || fail("The connection was lost.");
    banner.remove();
    try {
      let response = await withKey(url, options);
      if (response.status === 401) {
        sessionStorage.setItem(KEY, prompt("This server needs its API key:")?.trim() ?? "");
        response = await withKey(url, options);
      }
      if (response.ok) return watched(response, lost);
      fail((await response.clone().json()).error.message);
      return response;
    } catch (error) {
      lost();
      throw error;
    }
  };
})();
