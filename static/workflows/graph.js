// A graph larger than its board opens with its root in view. Later updates leave the reader's place alone.

function showRoot() {
  const board = document.getElementById("board");
  const root = board?.querySelector(".root");
  if (!root) return;
  board.scrollTo(
    root.offsetLeft + root.offsetWidth / 2 - board.clientWidth / 2,
    root.offsetTop + root.offsetHeight / 2 - board.clientHeight / 2,
  );
}

showRoot();
