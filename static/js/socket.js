// The server speaks every four seconds, so a longer silence means that the connection has died without closing.
const SILENCE_MS = 16000;
const LONGEST_PAUSE_MS = 5000;

/** Keeps a WebSocket to the console open. Returns a function that sends a message, unless the socket is down. */
export function keepOpen(path, { onMessage, onLost }) {
  let socket, timer;
  let pause = 250;

  function reconnect() {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
    onLost();
    pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
    timer = setTimeout(open, pause);
  }

  function expectWord() {
    clearTimeout(timer);
    timer = setTimeout(reconnect, SILENCE_MS);
  }

  function open() {
    socket = new WebSocket(location.origin.replace(/^http/, "ws") + path);
    socket.onclose = reconnect;
    socket.onmessage = (event) => {
      pause = 250;
      expectWord();
      onMessage(JSON.parse(event.data));
    };
    expectWord();
  }

  open();
  return (message) => socket.readyState === WebSocket.OPEN && socket.send(message);
}
