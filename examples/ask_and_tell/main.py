"""Three rooms agree on a set point, each by trying values and measuring how they do.

Threads stand in for the programs that would run beside the real systems.
"""

import socket
from concurrent.futures import ThreadPoolExecutor

import hushnet

PREFERRED = [1.0, 2.0, 4.5]  # Degrees above 18 °C.
POWER_LIMIT = 3.0


def room(address, number):
    with hushnet.Agent(address, number) as agent:
        for query in agent:
            warmth = query.points[:, 0]
            discomfort = (warmth - PREFERRED[number]) ** 2
            agent.tell(loss=discomfort, constraints=warmth - POWER_LIMIT)


with socket.create_server(("127.0.0.1", 0)) as free:
    address = f"127.0.0.1:{free.getsockname()[1]}"
scenario = hushnet.Scenario(
    agents=3,
    rounds=300,
    problem={"kind": "external", "dimension": 1, "constraints": 1},
    graph={"kind": "complete"},
    algorithm={"alpha0": 0.3, "tau0": 1.0},
)
with ThreadPoolExecutor() as pool:
    rooms = [pool.submit(room, address, number) for number in range(3)]
    run = hushnet.coordinate(scenario, address)
    for finished in rooms:
        finished.result()
print(run)
print("Set points (°C):", (18 + run.x[-1, :, 0]).round(2))
