"""The onboard node: camera, detector and tracker in one process, so that no large image crosses
DDS.
"""

from fire_perception.nodes.base import run
from fire_perception.nodes.detector import Detecting
from fire_perception.observation import Observation
from fire_tracking.nodes.tracker import TrackingNode


class OnboardNode(TrackingNode):
    def __init__(self) -> None:
        super().__init__("firetrack")
        self.detecting = Detecting(self, self.settings)
        self.work_on(self.detecting.next)

    def process(self, observation: Observation, frame_id: str, dropped: tuple[int, int]) -> None:
        super().process(observation, frame_id, dropped)
        if player := self.detecting.inbox.player:
            player.answer(observation.stamp_ns)

    def end(self) -> None:
        self.detecting.stop()
        super().end()


def main() -> None:
    run(OnboardNode)


if __name__ == "__main__":
    main()
