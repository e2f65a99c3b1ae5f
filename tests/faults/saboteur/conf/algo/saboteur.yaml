_target_: saboteur.Saboteur
