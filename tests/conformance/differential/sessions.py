"""Fetch sessions are opened, changed, misused and closed while the logs grow."""

from harness import calls
from harness.apis import Fetch

from differential.game import move
from differential.records import Logs

FIRST_VERSION_WITH_SESSIONS = 7
OPEN, CLOSE = 0, -1


class Session:
    def __init__(self, game):
        self.line = game.new_line()
        self.id = 0
        self.epoch = OPEN
        self.version = None


@move(Fetch, times=120)
def fetch_in_session(game):
    logs, session = game.memory(Logs), game.memory(Session)
    epoch = game.usually(session.epoch, OPEN, CLOSE, session.epoch + 1) if session.id else OPEN
    other_version = game.version(Fetch, since=FIRST_VERSION_WITH_SESSIONS)
    if epoch == OPEN:
        session.version = other_version
    wanted = game.partitions()
    request = calls.fetch(
        {each: logs.offset(game, each) for each in wanted},
        version=game.usually(session.version, other_version, odds=0.03) if epoch else other_version,
        session_id=game.usually(session.id, 12345, odds=0.03),
        session_epoch=epoch,
        forget=[each for each in game.partitions() if game.chance(0.3) and each not in wanted],
        max_bytes=game.pick(1, 1 << 20, 1 << 20),
    )
    reply = game.play(request, session.line)
    if not reply.error:
        session.id, session.epoch = reply.session_id, epoch + 1
    elif game.chance(0.5):
        session.id = 0
