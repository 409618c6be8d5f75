// The viewer's requests to Orthanc carry the token that Orthanc Explorer 2 keeps, and renews, in the browser's storage.
{
  const tokenFor = url =>
    new URL(url, location.href).origin === location.origin &&
    (localStorage.getItem("vue-token") ?? localStorage.getItem("token"));

  const { open } = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.open = function (method, url, ...rest) {
    open.call(this, method, url, ...rest);
    if (tokenFor(url)) this.setRequestHeader("token", tokenFor(url));
  };

  const { fetch } = window;
  window.fetch = async (...given) => {
    const request = new Request(...given);
    if (tokenFor(request.url)) request.headers.set("token", tokenFor(request.url));
    return fetch(request);
  };
}
