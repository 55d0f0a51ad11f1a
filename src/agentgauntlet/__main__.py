from agentgauntlet.cli import main

main()
