<!-- PyBullet derives the inertias from the shapes, and ignores those written here. -->
<robot name="robot">
  <link name="chassis">
    <inertial><origin xyz="0 0 0.005"/><mass value="0.3"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.005"/><geometry><cylinder radius="0.0375" length="0.03"/></geometry></collision>
  </link>
  <link name="left_wheel">
    <inertial><mass value="0.02"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin rpy="1.5707963 0 0"/><geometry><cylinder radius="0.02" length="0.008"/></geometry></collision>
  </link>
  <link name="right_wheel">
    <inertial><mass value="0.02"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin rpy="1.5707963 0 0"/><geometry><cylinder radius="0.02" length="0.008"/></geometry></collision>
  </link>
  <link name="caster">
    <inertial><mass value="0.03"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="-0.03 0 0.005"/><geometry><sphere radius="0.008"/></geometry></collision>
  </link>
  <link name="lamp">
    <inertial><mass value="0.001"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="left" type="continuous"><parent link="chassis"/><child link="left_wheel"/><origin xyz="0 0.034 0.01"/><axis xyz="0 1 0"/></joint>
  <joint name="right" type="continuous"><parent link="chassis"/><child link="right_wheel"/><origin xyz="0 -0.034 0.01"/><axis xyz="0 1 0"/></joint>
  <joint name="caster" type="fixed"><parent link="chassis"/><child link="caster"/></joint>
  <joint name="lamp" type="fixed"><parent link="chassis"/><child link="lamp"/><origin xyz="0.02 0 0.031"/></joint>
</robot>
